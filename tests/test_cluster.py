"""On a scheduler and two worker processes that these tests start on the loopback interface."""

import gc
import os
import shutil
import signal
import socket
import sys
import threading

import dask
import dask.array as da
import numpy as np
import pytest
import soundfile
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import fastaeg
from fastaeg import Library, cluster, load_model
from fastaeg.cluster import ClusterError, on_cluster
from fastaeg.errors import AudioError
from fastaeg.mixture import GaussianMixture
from fastaeg.parallel import batch
from fastaeg.solvers.dask_rows import DaskRows
from fastaeg.workers import Parcel


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard there is an HTTP port: let the system choose it.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def client():
    # By default a worker is given up if it is down 15 s after its first death, as it may be by its second.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patience, local_cluster(2) as local, Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture
def address(client):
    client.wait_for_workers(2, timeout=30)
    return client.scheduler.address


@pytest.fixture
def music(tmp_path, rng):
    (folder := tmp_path / "music").mkdir()
    for index in range(40):
        tone = np.sin(np.arange(33000) * rng.uniform(0.02, 0.5)) + rng.uniform() * rng.normal(size=33000)
        soundfile.write(folder / f"{index:02}.wav", 0.1 * tone, 22050)
    return folder


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "cluster.db", load_model("paper"))


def kill_a_worker(client):
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)


def contents(library):
    return [(t.path, t.hash, t.emotion.valence, t.emotion.arousal) for t in library.tracks()]


def remotely(address, function, paths):
    with on_cluster(address):
        yield from batch(function, paths, warm_up=list)


def test_a_scan_that_loses_a_worker_equals_the_local_one(client, address, music, library, tmp_path):
    (music / "damaged.mp3").write_bytes(b"not audio")
    soundfile.write(music / "silent.wav", np.zeros(33000), 22050)
    (music / "39.wav").rename(music / os.fsdecode(b"caf\xe9.wav"))

    def progress(readings, total, label):
        for index, reading in enumerate(readings):
            if index == 1:
                kill_a_worker(client)
            yield reading

    with on_cluster(address):
        report = library.scan(music, progress=progress)
    local = Library(tmp_path / "local.db", library.model)
    assert report == local.scan(music)
    assert (report.analysed, [problem.status for problem in report.problems]) == (40, ["error", "silent"])
    assert contents(library) == contents(local)


def test_a_mixture_that_loses_a_worker_equals_the_local_one(client, address, rng, monkeypatch):
    x = rng.normal(size=(900, 4)) + 4 * rng.normal(size=(3, 4))[rng.integers(3, size=900)]
    weights, passes, visit = rng.uniform(size=900), [], DaskRows.visit

    def visit_and_kill(*arguments, **options):
        passes.append(options)
        if len(passes) == 10:  # among Lloyd's iterations, when the workers hold labels
            kill_a_worker(client)
        return visit(*arguments, **options)

    monkeypatch.setattr(DaskRows, "visit", visit_and_kill)
    found, local = (GaussianMixture(3, covariance_type="diag", random_state=0) for _ in range(2))
    with client.as_current():
        labels = found.fit_predict(da.from_array(x, (400, 3)), sample_weight=weights).compute()
    assert len(passes[9]["write"]) == 2
    assert max(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > len(passes)
    assert_array_equal(labels, local.fit_predict(x, sample_weight=weights))
    assert_allclose(found.means_, local.means_, rtol=1e-9)
    assert_allclose(found.covariances_, local.covariances_, rtol=1e-9)


def test_commands_equal_the_local_ones(address, music, rng, run, monkeypatch):
    monkeypatch.chdir(music.parent)  # the workers are elsewhere, and the paths are relative
    rows = [f"{index:02},{rng.uniform(-1, 1):.2f},{rng.uniform(-1, 1):.2f}" for index in range(8)]
    (music.parent / "study.csv").write_text("\n".join(["clip,valence,arousal", *rows]))
    study = "study.csv", "--audio", "music", "--scale=-1:1", "--encoder", "paper", "-k", 2, "-q", "-j", 1
    assert run("train", *study, "-o", "local.npz")[0] == 0
    scores = run("evaluate", *study, "--folds", 2, "--predictions")

    monkeypatch.setattr("fastaeg.audio.decode.Decoder", None)  # only the workers can decode now
    assert run("train", *study, "-o", "cluster.npz", "--scheduler", address)[0] == 0
    assert_array_equal(load_model("cluster.npz").aeg_.means_, load_model("local.npz").aeg_.means_)
    assert run("evaluate", *study, "--folds", 2, "--predictions", "--scheduler", address) == scores
    status, _, said = run("scan", "music", "--model", "paper", "--library", "a.db", "--scheduler", address)
    assert status == 0 and "40 analysed" in said


def test_files_that_workers_cannot_see_are_neither_failed_nor_pruned(client, address, music, library):
    library.scan(music / "00.wav")
    before = contents(library)

    def unmount():
        cluster._stamp, cluster.seeing = lambda path: None, cluster._stamp

    def mount():
        cluster._stamp = cluster.seeing

    client.run(unmount)
    try:
        with on_cluster(address), pytest.raises(ClusterError, match=r"a worker cannot read .*01\.wav"):
            library.scan(music, prune=True)
    finally:
        client.run(mount)
    assert contents(library) == before
    report = library.scan(music)
    assert (report.analysed, report.unchanged, report.problems) == (39, 1, [])


def test_a_worker_with_another_file_at_the_path_does_not_read_it(music):
    path = str(music / "00.wav")
    size, mtime = cluster._stamp(path)
    assert cluster._work(len, path, (size, mtime + 1), "item") == (True, 4)
    for other in ((size + 1, mtime), (size, mtime - 60)):
        assert cluster._work(len, path, other, "item") == (False, None)


def test_only_this_machine_can_call_a_file_damaged(address, music):
    here = os.getpid()

    def read(path):
        return (AudioError("stale handle") if os.getpid() != here else "fine"), []

    assert list(remotely(address, read, [music / "00.wav"])) == [("fine", [])]


def test_work_in_flight_is_bounded(address, music):
    paths = iter(sorted(music.iterdir()))
    results = remotely(address, lambda path: os.getpid(), paths)
    assert next(results) != os.getpid()
    results.close()
    assert len(list(paths)) == 8


def test_files_deleted_during_the_work_do_not_stop_it(address, music):
    results = remotely(address, os.path.exists, sorted(music.iterdir()))
    next(results)
    shutil.rmtree(music)
    assert list(results)[-1] is False


def test_another_version_on_a_worker_is_refused(client, address):
    def pretend(version):
        fastaeg.__version__ = version

    worker = next(iter(client.nthreads()))
    client.run(pretend, "0.0.1", workers=[worker])
    try:
        with pytest.raises(ClusterError, match=f"worker {worker} has fastaeg 0.0.1"), on_cluster(address):
            pass
        # Workers that join later, and those that fit a mixture, are checked by each task.
        with pytest.raises(ClusterError, match=r"a worker has fastaeg 0\.0\.1"):
            client.submit(Parcel.call, Parcel.of(list), workers=[worker]).result()
    finally:
        client.run(pretend, fastaeg.__version__)


@pytest.fixture
def leaves_no_client():
    """One that is left open is closed by the garbage collector, which can deadlock the next one's start."""

    def running():
        clients = [
            one for one in gc.get_objects() if issubclass(type(one), Client) and one.status != "closed"
        ]
        return {*clients, *(thread for thread in threading.enumerate() if thread.name == "IO loop")}

    before = running()
    gc.disable()
    yield
    left = running() - before
    gc.enable()
    assert not left


@pytest.mark.usefixtures("leaves_no_client")
def test_an_unreachable_scheduler_is_named(music, run, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, said = run("scan", music, "--library", tmp_path / "a.db", "--scheduler", address)
    assert status == 1 and f"cannot reach a Dask scheduler at '{address}'" in said
    assert not (tmp_path / "a.db").exists()


@pytest.mark.usefixtures("leaves_no_client")
@pytest.mark.parametrize("wrong", ["", "127.0.0.1", "nonsense://127.0.0.1"])
def test_a_malformed_address_is_named(wrong):
    with pytest.raises(ClusterError, match=f"cannot reach a Dask scheduler at '{wrong}'"), on_cluster(wrong):
        pass


def test_a_cluster_without_workers_is_given_up(music, monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.1)
    with local_cluster(0) as empty, pytest.raises(ClusterError, match="has had no worker"):
        list(remotely(empty.scheduler_address, str, [music / "00.wav"]))


@pytest.mark.usefixtures("leaves_no_client")
def test_a_lost_scheduler_ends_the_work(music, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1.0)

    def paths(doomed):
        yield music / "00.wav"
        doomed.close()
        yield music / "01.wav"

    with local_cluster(0) as doomed, pytest.raises(ClusterError, match="scheduler was lost"):
        list(remotely(doomed.scheduler_address, str, paths(doomed)))


def test_a_missing_extra_says_what_to_install(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"pip install 'fastaeg\[dask\]'"), on_cluster(address):
        pass
