"""The table of speed cases. Each module here builds the contenders of one subject."""

import numpy as np

from benchmarks.case import Case
from benchmarks.cases import audio, classifier, emotion, mixture, nmf, separation

F32, F64 = np.float32, np.float64
TWIN, SKLEARN = ("fastaeg", "NumPy twin"), ("fastaeg", "scikit-learn")
EM_RIVALS = (*SKLEARN, "blocked NumPy", "torchgmm", "gmmx")

CASES = [
    Case("limit", "sgemm, 2048 x 2048", mixture.sgemm, (2048,), ("NumPy",), flops=2 * 2048**3),
    *(
        Case(
            "posterior",
            f"T = {t:,}, K = {k}",
            mixture.mean_posterior,
            (t, k),
            (*SKLEARN, "NumPy twin"),
            flops=4 * t * k * 70,
        )
        for t in (1200, 65536)
        for k in (32, 256, 1024)
    ),
    *(
        Case("em", f"{data}, K = {k}, {dtype.__name__}", mixture.em_iteration, (data, k, dtype), rivals)
        for dtype, rivals in ((F32, EM_RIVALS), (F64, EM_RIVALS[:3]))
        for data in ("frames", "overlapping")
        for k in (32, 256)
    ),
    *(Case("fit", f"frames, K = {k}", mixture.whole_fit, (k,)) for k in (32, 256)),
    Case(
        "fit", "50,000 x 20, K = 5, float64", mixture.small_fit, (), (*SKLEARN, "fastaeg, BLAS held to one")
    ),
    *(
        Case("inference", f"{method}, K = {k}", mixture.inference, (method, k))
        for method in ("predict_proba", "score_samples", "predict")
        for k in (32, 256)
    ),
    *(
        Case(
            "nmf",
            f"rank {rank}",
            nmf.iteration,
            (rank,),
            (*SKLEARN, "torchnmf"),
            flops=12 * 1025 * 2600 * rank,
        )
        for rank in (16, 32, 64)
    ),
    Case("subnormal", "rank 32", nmf.late_iteration, (32,), ("late", "early")),
    *(Case("accelerate", f"rank {rank}", nmf.accelerated, (rank,)) for rank in (16, 32, 64)),
    *(
        Case("plane", f"{build.__name__.replace('_', ' ')}, K = {k}", build, (k,), TWIN)
        for build in (emotion.log_densities, emotion.em_iteration)
        for k in (32, 256)
    ),
    *(
        Case("listener", f"adapt, {method}, K = {k}", emotion.adapting, (method, k), TWIN)
        for method in ("auto", "map")
        for k in (32, 128)
    ),
    Case("listener", "rank 1M tracks, K = 32", emotion.ranking, (1_000_000, 32), TWIN),
    Case("features", "30 s", audio.frame_features, (30,), ("fastaeg", "librosa", "NumPy twin"), threads=1),
    *(
        Case(
            "file",
            f"{model} model",
            audio.file_to_emotion,
            (model,),
            ("fastaeg", "decoding", "decoding with cover art", "vibenet", "sonara"),
            threads=1,
        )
        for model in ("default", "paper")
    ),
    Case("features", "clip features, 15 s", classifier.clip_features, (), TWIN, threads=1),
    *(
        Case("classify", f"three minutes, {system}", classifier.whole, (180, system), ("fastaeg",))
        for system in ("fusion", "mixture")
    ),
    *(Case("folder", f"{n} clips", audio.folder, (n,), ("two threads", "one thread")) for n in (40, 120)),
    Case("variances", "three minutes, 44.1 kHz", separation.nmf_stage, (180,), ("fastaeg", "NumPy")),
    *(
        Case(
            "stems", f"three minutes, 44.1 kHz {name}", separation.whole, (180, name == "mono"), ("fastaeg",)
        )
        for name in ("mono", "stereo")
    ),
]
