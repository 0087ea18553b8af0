import numpy as np

from coral_graders.vliw_kernel.eval.picture import BAR, RULE, draw
from coral_kernels.vliw import encode


def test_a_bar_is_the_share_of_an_engines_slots_in_use():
    add = ("+", 0, 0, 0)
    program = encode([{"alu": [add] * 12}, {"alu": [add] * 3}, {"load": [("const", 1, 1)]}])
    shapes = draw(program, np.arange(3)).to_json()["shapes"]
    bars = [(shape[5], shape[4] / BAR) for shape in shapes if shape[0] == "rect" and shape[4] > RULE]
    assert bars == [(0, 1.0), (0, 0.25), (2, 0.5)]
    assert shapes[0][-1] == "alu: 42% of slots used"
    assert draw(program, np.arange(0)) is None
