"""Take the models in order of urgency, and put each on the GPU where it costs least."""

MEMORY_GB = 80


# EVOLVE-BLOCK-START
def urgency(model):
    return 1.0 * demand(model) + 0.01 * model.model_size


def cost(model, demand_there, free_gb):
    """What it costs to add `model` to a GPU with that much demand and free memory."""
    return (demand_there + 0.2 * demand(model)) / (free_gb - 0.3 * model.model_size) - 0.0001 * free_gb


# EVOLVE-BLOCK-END


def demand(model):
    return model.req_rate / model.slo


def compute_model_placement(gpu_num, models):
    placement = {gpu: [] for gpu in range(gpu_num)}
    for model in sorted(models, key=urgency, reverse=True):
        offers = []
        for gpu, held in placement.items():
            free_gb = MEMORY_GB - sum(other.model_size for other in held)
            if free_gb > model.model_size:
                offers.append((cost(model, sum(map(demand, held)), free_gb), gpu))
        placement[min(offers)[1]].append(model)
    return placement
