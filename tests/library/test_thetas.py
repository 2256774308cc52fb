import numpy as np

from fastaeg.library.database import Database
from fastaeg.library.thetas import EncoderKey, Thetas


def test_rows_survive_appends_and_drops_across_chunks(rng):
    database, key, rows = Database(None), EncoderKey("a", 1000), rng.random((150, 1000), np.float32)
    for start, end in [(0, 1), (1, 32), (32, 33), (33, 150)]:
        with database.writing() as db:
            db.executemany("INSERT INTO tracks VALUES (?, ?, 1)", [(i, f"h{i}") for i in range(start, end)])
            Thetas(db, key).append({i: rows[i] for i in range(start, end)})
    with database.writing() as db:
        thetas = Thetas(db, key)
        assert np.array_equal(thetas.matrix(), rows)
        assert Thetas(db, EncoderKey("b", 3)).matrix().shape == (0, 3)
        thetas.drop({0, 40, 149})
        assert np.array_equal(thetas.matrix(), np.delete(rows, [0, 40, 149], axis=0))
        assert np.array_equal(thetas.get("h77"), rows[77])
        assert thetas.get("h40") is None
