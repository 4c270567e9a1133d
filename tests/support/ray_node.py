"""One Ray node on loopback, until standard input closes: `python ray_node.py FOLDER PORT [CLIENT_PORT]`.

`ray start --head` will not do. With the dashboard and usage statistics off it still starts the dashboard's
process, which asks the clouds' metadata addresses where it is and tells Ray's makers that statistics are off.
"""

import sys

from ray._private import ray_constants
from ray._private.node import Node
from ray._private.parameter import RayParams


class NodeWithoutDashboard(Node):
    def start_api_server(self, **_):
        self._webui_url = ""


def run(folder, port, client_port=None):
    # Otherwise Ray swaps 127.0.0.1 for the address by which it would reach a public name server.
    assert not ray_constants.ENABLE_RAY_CLUSTER
    role = (
        {"gcs_server_port": int(port), "ray_client_server_port": int(client_port), "temp_dir": folder}
        if client_port
        else {"gcs_address": f"127.0.0.1:{port}"}
    )
    settings = RayParams(
        node_ip_address="127.0.0.1",
        num_cpus=1,
        # The head's GPU is only a number in Ray's books. A stated count of TPUs spares the search for them.
        num_gpus=1 if client_port else 0,
        resources={"TPU": 0},
        object_store_memory=100_000_000,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        dashboard_agent_listen_port=0,
        **role,
    )
    node = NodeWithoutDashboard(settings, head=bool(client_port), shutdown_at_exit=True, spawn_reaper=True)
    print("ready", flush=True)
    sys.stdin.read()
    node.kill_all_processes(check_alive=False, allow_graceful=False)


if __name__ == "__main__":
    run(*sys.argv[1:])
