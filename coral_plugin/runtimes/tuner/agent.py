"""The tuner's process."""

import os
import sys

from coral_plugin import mailbox


def main() -> int:
    # cmaes would spend a second importing scipy.stats, for optimisers that we do not use. It can do without.
    sys.modules["scipy"] = None  # type: ignore[assignment]
    from coral_plugin.runtimes.tuner.alone import Tuner
    from coral_plugin.runtimes.tuner.rounds import BoardTuner
    from coral_plugin.runtimes.tuner.search import NothingToTune
    from coral_plugin.runtimes.tuner.seat import Refused, Seat

    seed = int(sys.argv[1])
    try:
        if os.environ["CORAL_STRATEGY"] == "board":
            BoardTuner(Seat(), seed).work()
        else:
            Tuner(Seat(), seed, explores=os.environ["CORAL_ROLE"] == "explorer").work()
    except NothingToTune:
        print(
            "The tuner found no numeric constant to change in the program. Configure a model, or choose a --runtime."
        )
        return 1
    except (Refused, mailbox.Undeliverable) as refusal:
        print(refusal)
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
