"""The `board:` settings."""

from typing import Annotated

from pydantic import Field

from coral_plugin.api.core import Count, Seconds, Section
from coral_plugin.board.rule import RuleName, Rules

_Weight = Annotated[float, Field(gt=0, le=1e6)]
_Length = Annotated[int, Field(ge=1, le=1000)]


class BoardSettings(Section):
    """These tune the [direction board](board.md), which a Shepherd's run also keeps."""

    rule: RuleName = Rules.rule
    """[How directions are credited and ranked](board.md#the-figures): `projection` or `paper`."""
    yield_window: _Length = Rules.yield_window
    """For `projection`: how many of a direction's last credits make its yield."""
    trial: Annotated[int, Field(ge=0)] = Rules.trial
    """For `projection`: a direction with at most this many attempts is on trial, and ranks above NEW."""

    window: _Length = Rules.window
    """For `paper`: how many of the run's last attempts count in a yield."""
    prior: _Weight = Rules.prior
    """For `paper`: the weight of the window's mean credit in a yield."""
    exploration: Annotated[float, Field(ge=0, le=1e6)] = Rules.exploration
    """For `paper`: the weight of the exploration bonus in a potential."""
    opening: _Length = Rules.opening
    """For `paper`: how many of a direction's first attempts make its opening."""
    new_prior: _Weight = Rules.new_prior
    """For `paper`: the weight of the highest yield so far in NEW's yield."""
    hhi_window: _Length = Rules.hhi_window
    """How many of the run's last attempts count in HHI, the measure of herding."""

    seats: Count = Rules.seats
    """The most agents on one direction."""
    first_round_seats: Count = 1
    """The same limit for an agent in its first round."""
    recent_scores: _Length = 5
    """How many of its last scores an agent is shown when a round opens."""
    diagnose_after: Count = 5
    """An agent is asked for a diagnosis after this many scores with no personal best."""
    abandoned_after: Seconds = 3600.0
    """After this long, others may take the seat of an agent that came by `coral join`. 0 means never."""

    verifier: str | None = None
    """[Who labels attempts](board.md#the-verifier): `llm`, `claim` or a plugin's verifier. The default is
    `llm` if an agent has a model, and otherwise `claim`."""
    runtime: str | None = None
    """The verifier's runtime. The default is the first agent's."""
    model: str | None = None
    """The verifier's model, which can be a cheaper one. The default is the first agent's."""
    timeout: Annotated[Seconds, Field(gt=0, le=86_400)] = 300.0
    """The time limit of one call of the verifier."""
    backlog: Count = 200
    """How many attempts the verifier may fall behind. Older ones are marked `unverified`."""
    diff_chars: Annotated[int, Field(ge=200)] = 24_000
    """The longest diff that the verifier reads. A longer one is cut in the middle."""
