class RowsOnDemand:
    """A source of rows, which notes those that it is asked for."""

    def __init__(self, gram):
        self.gram, self.served = gram, []

    def diagonal(self):
        return self.gram.diagonal()

    def fill_rows(self, indices, out):
        self.served += indices.tolist()
        out[:] = self.gram[indices]
