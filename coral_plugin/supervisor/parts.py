"""Builds the supervisor's parts, the lowest first. Each is given only those that it uses."""

from collections.abc import Callable

from coral_plugin.grading.leases import Leases
from coral_plugin.grading.pool import Executor
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import pick
from coral_plugin.plugins.run import Run
from coral_plugin.plugins.strategy import Strategy
from coral_plugin.store.hub import Hub
from coral_plugin.store.run import StoredRun
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.agent_commands import AgentCommands
from coral_plugin.supervisor.briefings import Briefings
from coral_plugin.supervisor.budget import Budget
from coral_plugin.supervisor.compatibility import RunWithOldPaths
from coral_plugin.supervisor.evaluations import Evaluations
from coral_plugin.supervisor.events import Events
from coral_plugin.supervisor.experiments import Experiments
from coral_plugin.supervisor.grading_queue import GradingQueue
from coral_plugin.supervisor.health import Health
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.mailboxes import Mailbox, Mailboxes
from coral_plugin.supervisor.messages import Messages
from coral_plugin.supervisor.operators import Operators
from coral_plugin.supervisor.owner_commands import OwnerCommands
from coral_plugin.supervisor.retirement import Retirement
from coral_plugin.supervisor.roster import Roster
from coral_plugin.supervisor.seating import Seating
from coral_plugin.supervisor.second_thoughts import SecondThoughts
from coral_plugin.supervisor.state import StoredState
from coral_plugin.supervisor.submissions import Submissions
from coral_plugin.supervisor.team import Team
from coral_plugin.supervisor.workspaces import Workspaces


class Parts:
    def __init__(
        self,
        plan: Plan,
        stored: StoredRun,
        record: RecordWriter,
        executor: Executor,
        leases: Leases,
        life: Lifecycle,
        serve: Callable[[str | None, Mailbox, str], None],
        team_changed: Callable[[], None],
    ) -> None:
        settings, redact = plan.settings, plan.redactor()

        def strategy() -> Strategy:
            """It is made last, since it is given the run that the other parts make up."""
            return self.strategy

        self.hub = hub = Hub(stored.folder.hub, record, stored.code)
        self.roster = roster = Roster(record, stored.folder, redact)
        state = StoredState(record, roster, hub)
        self.budget = budget = Budget(plan, record, roster, life)
        self.mailboxes = mailboxes = Mailboxes(life.loop, stored.folder, serve)
        messages = Messages(settings, record, roster, mailboxes, strategy)
        self.workspaces = workspaces = Workspaces(plan, stored, roster, mailboxes, strategy)
        self.operators = operators = Operators(plan, stored, record, roster, state, workspaces, strategy)
        self.health = health = Health(plan, record, life, roster, mailboxes, messages)
        self.events = events = Events(
            life=life, roster=roster, budget=budget, health=health, messages=messages, redact=redact
        )
        queue = GradingQueue(plan, record, stored.code, executor, life)
        self.evaluations: Evaluations = Evaluations(
            plan=plan,
            folder=stored.folder,
            record=record,
            code=stored.code,
            hub=hub,
            life=life,
            roster=roster,
            state=state,
            budget=budget,
            queue=queue,
            messages=messages,
            operators=operators,
            strategy=strategy,
            evaluated=lambda name: self.team.evaluated(name),
        )
        briefings = Briefings(
            settings=settings,
            stored=stored,
            record=record,
            life=life,
            roster=roster,
            messages=messages,
            workspaces=workspaces,
            strategy=strategy,
        )
        self.seating = seating = Seating(
            plan=plan,
            stored=stored,
            record=record,
            life=life,
            roster=roster,
            budget=budget,
            workspaces=workspaces,
            operators=operators,
            strategy=strategy,
        )
        self.retirement = Retirement(
            settings=settings,
            record=record,
            hub=hub,
            roster=roster,
            messages=messages,
            workspaces=workspaces,
            strategy=strategy,
            let_go=lambda name: self.team.let_go(name),
        )
        self.experiments = Experiments(
            plan=plan, folder=stored.folder, life=life, roster=roster, workspaces=workspaces, leases=leases
        )
        self.team: Team = Team(
            settings=settings,
            folder=stored.folder,
            record=record,
            life=life,
            roster=roster,
            budget=budget,
            mailboxes=mailboxes,
            messages=messages,
            evaluations=self.evaluations,
            briefings=briefings,
            health=health,
            retirement=self.retirement,
            workspaces=workspaces,
            events=events,
            redact=redact,
            strategy=strategy,
            changed=team_changed,
        )
        submissions = Submissions(
            evaluations=self.evaluations,
            queue=queue,
            messages=messages,
            workspaces=workspaces,
            strategy=strategy,
        )
        self.second_thoughts = SecondThoughts(
            stored=stored,
            record=record,
            hub=hub,
            life=life,
            roster=roster,
            state=state,
            budget=budget,
            messages=messages,
            queue=queue,
            strategy=strategy,
        )
        for_owner = OwnerCommands(
            roster=roster,
            seating=seating,
            briefings=briefings,
            workspaces=workspaces,
            second_thoughts=self.second_thoughts,
            strategy=strategy,
        )
        run: Run = RunWithOldPaths(
            plan=plan,
            stored=stored,
            state=state,
            budget=budget,
            agent_commands=[
                *submissions.commands(),
                *AgentCommands(workspaces, messages, hub).commands(),
                self.experiments.command(),
                self.retirement.command(),
            ],
            owner_commands=for_owner.commands(),
            _life=life,
            _roster=roster,
            _seating=seating,
            _team=self.team,
            _events=events,
            _workspaces=workspaces,
            _evaluations=self.evaluations,
            _mailboxes=mailboxes,
            _strategy=strategy,
        )
        self.strategy: Strategy = pick(plan.plugins.strategies(), settings.strategy, "strategy")(run)
