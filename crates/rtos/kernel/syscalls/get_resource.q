// a resource has an owner exactly while its count is above zero
A[] forall (r : resource_id) KIND[r] == RESOURCE imply (_owner[r] != IDLE) == (_count[r] > 0)

// no task waits for a resource that it owns
A[] forall (t : task_id) KIND[_waits_for[t]] == RESOURCE imply _owner[_waits_for[t]] != t

// an owner takes its resource a second time
E<> exists (r : resource_id) KIND[r] == RESOURCE && _count[r] > 1

// bad composition: tasks are deadlocked
E<> !HAS_CEILINGS && exists (t : task_id) deadlocked(t)
