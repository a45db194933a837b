import numpy as np

from brevox.core.embeddings import Embeddings, Qualities


def test_a_number_or_a_loop_gives_tables_of_one_row():
    table = Embeddings(np.eye(3), Qualities(np.array([1.0, 2, 3])), np.array(["a", "b", "c"]))
    assert table[-1].vectors.tolist() == [[0, 0, 1]]
    assert table[np.int64(1)].qualities.seconds.tolist() == [2]
    assert [row.ids.tolist() for row in table] == [["a"], ["b"], ["c"]]
