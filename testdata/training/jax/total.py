"""Sums 10, 20, 30 ..., of which each process holds one.

    jobfan gang --role worker=3 --framework jax -- python total.py
"""

import os

import jax
from jax.experimental import multihost_utils

# No variable of JAX's own gives these two.
jax.distributed.initialize(num_processes=int(os.environ["JOBFAN_SIZE"]), process_id=int(os.environ["JOBFAN_RANK"]))
own = jax.numpy.array(10 * (jax.process_index() + 1))
print("sum", multihost_utils.process_allgather(own).sum(), "of", jax.process_count())
