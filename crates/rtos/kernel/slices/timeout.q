// a timeout runs exactly while the task's syscall has one
A[] Scheduler.Listening imply forall (t : task_id) Timeout(t).Off == !_timed[t] && Timeout(t).Expired == _expired[t]

// a task whose timeout runs is waiting, or is on its way back into its syscall
A[] Scheduler.Listening && !Interface.Checking imply forall (t : task_id) !Timeout(t).Off imply State(t).Waiting || _retries[t]
