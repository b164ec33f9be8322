// the ready queue is in order of priority, and has exactly the tasks that do not wait
A[] Scheduler.Listening imply Scheduler._queue_is_sound()

// the most urgent ready task runs, unless a critical section or a cooperative task holds it off
A[] Scheduler.Listening && !_masked && !COOPERATIVE[running] imply (running == IDLE || !_waiting[running]) && forall (t : task_id) _waiting[t] || _priority[t] <= _priority[running]

// a handler never waits for a task
A[] Scheduler.Listening && !_masked imply forall (t : task_id) IS_HANDLER[t] && !_waiting[t] imply IS_HANDLER[running]

// among equals the earliest deadline runs, once the kernel has seen the releases
A[] forall (t : task_id) forall (o : task_id) BY_DEADLINE && Scheduler.Listening && Interface.InUserMode && !_timer_due && running == t && o != t && !_waiting[o] && PERIOD[o] > 0 && jobs[t] > 0 && !overloaded imply age[t] - age[o] >= _time_left(t) - _time_left(o)

// the idle task runs
E<> HAS_TIMEOUTS && Scheduler.Listening && running == IDLE

// a cooperative task holds off a more urgent one
E<> HAS_COOPERATIVE && COOPERATIVE[running] && Scheduler.Listening && _priority[Scheduler._head] > _priority[running]

// one handler interrupts another
E<> HAS_HANDLERS && (sum (t : task_id) (IS_HANDLER[t] && !_waiting[t])) >= 2

// bad composition: a task starves
E <> [] State(1).Ready
