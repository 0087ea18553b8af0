"""When to start an agent again."""

LONGEST_WAIT = 60.0
_RATE_LIMIT_TRIES = 30


def restart_delay(outcome: str, failures: int, *, max_failures: int, has_worked: bool) -> float | None:
    """Seconds to wait, or None to give the agent up. `failures` counts turns in a row with no evaluation.

    A model that has worked and then fails is more likely behind an outage than misconfigured, so it gets
    three times the tries. A rate limit gets about half an hour.
    """
    if outcome == "fatal":
        return None
    if failures == 0:
        return 0.0 if outcome == "finished" else 0.5
    if outcome == "busy":
        allowed = _RATE_LIMIT_TRIES
    else:
        allowed = max_failures * (3 if has_worked and outcome == "failed" else 1)
    if failures >= allowed:
        return None
    first_wait = 2.0 if outcome == "busy" else 0.5
    return min(LONGEST_WAIT, first_wait * 2.0 ** min(failures - 1, 10))
