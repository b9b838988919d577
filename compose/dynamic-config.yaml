# The worker that schedules an activity receives it in the response, bypassing the task queue.
system.enableActivityEagerExecution: [{ value: true }]
# By default a workflow task is discarded when 100 signals arrive during it, so a burst could stall a review.
history.maximumBufferedEventsBatch: [{ value: 5000 }]
# With few workers, more partitions only leave tasks in partitions that have no poller.
matching.numTaskqueueReadPartitions: [{ value: 1, constraints: { taskQueueName: countersign } }]
matching.numTaskqueueWritePartitions: [{ value: 1, constraints: { taskQueueName: countersign } }]
# The width of the ID columns on PostgreSQL.
limit.maxIDLength: [{ value: 255 }]
# The version check would report this installation to Temporal Technologies.
frontend.enableServerVersionCheck: [{ value: false }]
