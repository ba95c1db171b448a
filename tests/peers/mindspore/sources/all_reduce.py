"""A scheduler and two workers that sum a tensor. The argument is the folder of their package.

Run it in a network namespace of its own: MindSpore listens on any other interface that it finds.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
CLUSTER = {"MS_WORKER_NUM": "2", "MS_SCHED_PORT": "8118", "MS_TOPO_TIMEOUT": "120"}
CLUSTER |= {"MS_SCHED_HOST": "127.0.0.1", "MS_WORKER_IP": "127.0.0.1"}


def launch():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    roles = [{"MS_ROLE": "MS_SCHED"}]
    roles += [{"MS_ROLE": "MS_WORKER", "MS_NODE_ID": str(rank)} for rank in range(2)]
    command = [sys.executable, *sys.argv]
    nodes = [subprocess.Popen(command, env=os.environ | CLUSTER | role) for role in roles]
    try:
        for worker in nodes[1:]:
            worker.wait(timeout=150)
    finally:
        for node in nodes:
            node.kill()


def take_part():
    import mindspore
    import numpy as np
    from mindspore import communication

    communication.init()
    if os.environ["MS_ROLE"] == "MS_WORKER":
        sys.path.insert(0, sys.argv[1])
        from changed import dist_comm_all_reduce

        part = mindspore.Tensor(np.arange(3, dtype="float32") + 10 * communication.get_rank())
        total, handle = dist_comm_all_reduce(part, "sum", communication.GlobalComm.WORLD_COMM_GROUP)
        handle.wait()
        # One write, so that the two workers' lines cannot interleave.
        os.write(1, f"sum: {total.asnumpy().tolist()} {part.asnumpy().tolist()}\n".encode())


take_part() if "MS_ROLE" in os.environ else launch()
