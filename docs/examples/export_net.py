"""Writes net.pt2, a small network with a dynamic batch, and x.npy, an input for it."""

import numpy as np
import torch

torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(64, 8), torch.nn.GELU())
batch = torch.export.Dim("batch", min=1, max=32)
program = torch.export.export(net, (torch.ones(2, 64),), dynamic_shapes=[{0: batch}])
torch.export.save(program, "net.pt2")
np.save("x.npy", np.ones((5, 64), "float32"))
