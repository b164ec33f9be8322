// a priority is raised only while a mutex is held, and never lowered below the task's own
A[] forall (t : task_id) _priority[t] == PRIORITY[t] || _priority[t] > PRIORITY[t] && _mutexes_of(t) > 0

// an inherited priority outlasts the wait that caused it
E<> HAS_INHERITANCE && exists (t : task_id) _priority[t] > PRIORITY[t] && forall (o : task_id) _waits_for[o] == NO_OBJECT && !_retries[o]

// a woken task finds that another has got there first
E<> RESOURCES > 0 && exists (t : task_id) _retries[t] && !_expired[t] && KIND[_blocked_object[t]] == RESOURCE && _count[_blocked_object[t]] > 0
