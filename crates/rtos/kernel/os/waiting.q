// a task is on a waiting list exactly when it says so, and the lists are in order of priority
A[] _lists_are_sound(!_TAKES_TURNS)

// no wake-up is lost: nobody waits for something that is there, unless a task is on its way to take it
A[] forall (o : object_id) _first[o] != IDLE && (KIND[o] == RESOURCE ? _count[o] == 0 : _count[o] > 0) imply exists (t : task_id) _retries[t]

// no counter exceeds its limit
A[] forall (o : object_id) _count[o] <= LIMIT[o]

// a waiting task has something to wake it
A[] forall (t : task_id) _waiting[t] imply _waits_for[t] != NO_OBJECT || _timed[t] || _awaits_release[t]
