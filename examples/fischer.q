// At most one task is in its critical section.
A[] (sum (i : task_t) Task(i).Critical) <= 1

A[] not deadlock

// A task that finds the lock free does claim it.
forall (i : task_t) Task(i).Claiming --> Task(i).Waiting
