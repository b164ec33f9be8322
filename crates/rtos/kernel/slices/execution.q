// a task in a stretch of its own code is not waiting
A[] forall (t : task_id) Execution(t).Busy == _busy[t] && (_busy[t] imply !_waiting[t])

// a stretch of code is preempted
E<> HAS_TIMEOUTS && exists (t : task_id) Execution(t).Busy && State(t).Ready
