// the task states agree with the scheduler
A[] Scheduler.Listening imply forall (t : task_id) State(t).Running == (running == t) && State(t).Waiting == _waiting[t]
