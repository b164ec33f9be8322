// an owner is at least as urgent as those that it blocks through an inheriting resource
A[] forall (t : task_id) INHERITS[_waits_for[t]] imply _priority[_owner[_waits_for[t]]] >= _priority[t]

// an owner runs at or above the ceiling
A[] forall (r : resource_id) _owner[r] != IDLE imply _priority[_owner[r]] >= CEILING[r]

// a priority is raised only for a cause, and never lowered below the task's own
A[] forall (t : task_id) _priority[t] == PRIORITY[t] || _priority[t] > PRIORITY[t] && exists (r : resource_id) _owner[r] == t && (CEILING[r] == _priority[t] || INHERITS[r] && _priority[_first[r]] == _priority[t])

// a priority is inherited through a chain of two resources
E<> HAS_INHERITANCE && exists (t : task_id) INHERITS[_waits_for[t]] && _priority[t] > PRIORITY[t] && _owner[_waits_for[t]] != t && _priority[_owner[_waits_for[t]]] > PRIORITY[_owner[_waits_for[t]]] && !deadlocked(t)

// a task runs at a ceiling above its own priority
E<> HAS_CEILINGS && running != IDLE && _priority[running] > PRIORITY[running]
