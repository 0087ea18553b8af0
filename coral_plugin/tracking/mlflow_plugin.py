"""`--plugin mlflow`. MLflow's own variables say where the store is, so no address or password enters the run folder."""

from typing import TYPE_CHECKING

from coral_plugin.api import core as api

if TYPE_CHECKING:
    from coral_plugin.tracking.mlflow_tracker import MlflowTracker


@api.hookimpl
def follow(run: "api.StoredRun") -> "MlflowTracker":
    try:
        from coral_plugin.tracking.mlflow_tracker import MlflowTracker
    except ModuleNotFoundError as error:
        raise api.UserError(
            f"{error}. Install the extra `mlflow`, and a resume sends what was missed."
        ) from error
    return MlflowTracker(run)
