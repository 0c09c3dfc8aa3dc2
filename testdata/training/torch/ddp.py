"""Fits y = 2a - 3b + 1 with DistributedDataParallel. Each rank has its own data.

    jobfan gang --role worker=2 --framework torch -- python ddp.py
"""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
x = torch.randn(64, 2)
y = x @ torch.tensor([[2.0], [-3.0]]) + 1 + 0.01 * torch.randn(64, 1)

model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
for _ in range(50):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), y).backward()
    optimizer.step()

weights = torch.cat([p.flatten() for p in model.parameters()]).tolist()
print("exact", *weights)
print("rounded", *(f"{w:.1f}" for w in weights))
dist.barrier()
dist.destroy_process_group()
