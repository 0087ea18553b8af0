"""A plain kernel: scalar operations only, and one slot in each bundle."""

from problem import HASH_STAGES, SCRATCH_SIZE, DebugInfo


class KernelBuilder:
    def __init__(self):
        self.instrs = []
        self.names = {}
        self.constants = {}

    def debug_info(self):
        return DebugInfo({address: (name, 1) for address, name in self.names.items()})

    def emit(self, engine, *slot):
        self.instrs.append({engine: [slot]})

    def word(self, name):
        """Reserve a scratch word and return its address."""
        address = len(self.names)
        assert address < SCRATCH_SIZE, "out of scratch"
        self.names[address] = name
        return address

    def constant(self, value):
        """The address of a word that holds this value."""
        if value not in self.constants:
            self.constants[value] = self.word(f"const_{value}")
            self.emit("load", "const", self.constants[value], value)
        return self.constants[value]

    def build_kernel(self, height, n_nodes, batch_size, rounds):
        tree, indices, values = (self.word(name) for name in ("tree", "indices", "values"))
        for pointer, header_word in ((tree, 4), (indices, 5), (values, 6)):
            self.emit("load", "load", pointer, self.constant(header_word))
        index, value, a, b = (self.word(name) for name in ("index", "value", "a", "b"))
        one = self.constant(1)

        for walker in range(batch_size):
            self.emit("load", "load", index, indices)
            self.emit("load", "load", value, values)
            for round_ in range(rounds):
                # value = hash(value ^ tree[index])
                self.emit("alu", "+", a, tree, index)
                self.emit("load", "load", a, a)
                self.emit("alu", "^", value, value, a)
                for op1, c, op2, op3, k in HASH_STAGES:
                    self.emit("alu", op1, a, value, self.constant(c))
                    self.emit("alu", op3, b, value, self.constant(k))
                    self.emit("alu", op2, value, a, b)
                self.emit("debug", "compare", value, (round_, walker, "hashed_val"))
                # index = 2 * index + 1 + value % 2, or 0 past the last node
                self.emit("alu", "&", a, value, one)
                self.emit("alu", "+", index, index, index)
                self.emit("alu", "+", index, index, one)
                self.emit("alu", "+", index, index, a)
                self.emit("alu", "<", a, index, self.constant(n_nodes))
                self.emit("flow", "select", index, a, index, self.constant(0))
            self.emit("store", "store", indices, index)
            self.emit("store", "store", values, value)
            self.emit("alu", "+", indices, indices, one)
            self.emit("alu", "+", values, values, one)
