// the kernel never gets stuck
A[] not deadlock || (running == IDLE && Interface.InUserMode && forall (t : task_id) _waiting[t] && !_timed[t] && PERIOD[t] == 0)

// the processor is in the kernel exactly while the interface says so
A[] Scheduler.Listening imply _in_kernel == !Interface.InUserMode
