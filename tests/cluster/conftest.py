import tempfile
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest


class LocalCluster:
    """Two nodes of one core each."""

    def __init__(self, nodes):
        self.nodes, self.address = nodes, nodes.address

    def processes(self):
        """Ray's servers, and the workers and agents that they started."""
        nodes = self.nodes.list_all_nodes()
        servers = [psutil.Process(one.pid) for node in nodes for _, one in node.live_processes()]
        return servers + [child for one in servers for child in one.children(recursive=True)]

    @contextmanager
    def killing_a_worker(self):
        """Kill the first worker that is seen in the middle of a call."""
        over, killed = threading.Event(), []

        def watch():
            while not killed and not over.wait(0.02):
                with suppress(psutil.Error, StopIteration):
                    busy = next(one for one in self.processes() if one.name() == "ray::fewfit")
                    busy.kill()
                    killed.append(busy)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
        assert killed


@pytest.fixture(scope="module")
def cluster():
    # A short path, because Ray puts sockets in it.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Without this, Ray swaps 127.0.0.1 for the machine's address, and listens on all of them.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("OMP_NUM_THREADS", "4")  # more than a worker is given
        patch.setenv("RAY_worker_niceness", "0")  # at the usual 15, a busy machine starves them
        ray = pytest.importorskip("ray")
        from ray.cluster_utils import Cluster

        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        # Even with the dashboard and usage reports off, this process asks the clouds' metadata
        # addresses where it runs, and reports that reports are off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "resources": {"TPU": 0}}
        quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
        head = {"no_monitor": True, "include_log_monitor": False, "_system_config": quick}
        nodes = Cluster(enable_token_auth=False)
        try:
            nodes.add_node(**node, **head)
            nodes.add_node(**node)
            yield LocalCluster(nodes)
        finally:
            ray.shutdown()
            nodes.shutdown()


@pytest.fixture
def joined(cluster):
    """The caller's own connection. It lasts from test to test, and so do its workers."""
    import ray

    if not ray.is_initialized():
        ray.init(cluster.address, log_to_driver=False)
    return cluster


@pytest.fixture
def apart(cluster):
    """The cluster, with no connection to it."""
    import ray

    ray.shutdown()
    return cluster


@pytest.fixture(autouse=True)
def _no_cached_features(monkeypatch):
    """Or the workers would read what this machine had computed."""
    monkeypatch.setenv("FEWFIT_CACHE_MB", "0")
