"""Fits y = 2x + 1 under ParameterServerStrategy. Only the chief ever exits.

    jobfan gang --role chief=1 --role ps=1 --role worker=2 --framework tensorflow \\
        -- python parameter_server.py
"""

import tensorflow as tf

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type != "chief":
    tf.distribute.Server(
        resolver.cluster_spec(), job_name=resolver.task_type, task_index=resolver.task_id, protocol="grpc"
    ).join()

strategy = tf.distribute.ParameterServerStrategy(resolver)
with strategy.scope():
    slope, offset, steps = tf.Variable(0.0), tf.Variable(0.0), tf.Variable(0)


@tf.function
def step():
    x = tf.linspace(-1.0, 1.0, 32)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(slope * x + offset - (2 * x + 1)))
    for variable, gradient in zip((slope, offset), tape.gradient(loss, (slope, offset))):
        variable.assign_sub(0.1 * gradient)
    steps.assign_add(1, use_locking=True)


coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
for _ in range(150):
    coordinator.schedule(step)
coordinator.join()
print(f"y = {slope.numpy():.1f}x + {offset.numpy():.1f} after {steps.numpy()} steps on {slope.device}")
