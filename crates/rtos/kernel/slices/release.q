// a job starts only once it has fallen due
A[] forall (t : task_id) _released[t] <= jobs[t]

// bad composition: a job is released before the last has ended
E<> HAS_PERIODS && exists (t : task_id) jobs[t] > 1
