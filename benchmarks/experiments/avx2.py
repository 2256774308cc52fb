"""The kernels compiled for AVX2, on a CPU that may have more. The rivals keep all that it has."""

from benchmarks import results
from benchmarks.timing import time_tables

_HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi"}
_TABLES = ["posterior", "em", "nmf", "plane", "features", "file"]
_LEFT_OUT = ("torch", "gmmx", "blocked", "float64", "decoding", "sonara")


def main() -> None:
    rows = []
    for table, found in time_tables(_TABLES, _LEFT_OUT, **_HASWELL).items():
        for row in found if table in _TABLES else ():
            (_, case), (_, time), (rival, ratio), *_ = row.items()
            rows.append(
                {"table": f"`{table}`", "case": case, "fastaeg, ms": time, "beside": rival, "ratio": ratio}
            )
    results.save("avx2", {"kernels": rows})


if __name__ == "__main__":
    main()
