// a waiter joins the head of a list
E<> Interface.Checking && call == CALL_WAIT_EVENT && _may_wait() && _first[call_object] != IDLE && _priority[_first[call_object]] < _priority[running]

// a waiter joins the middle of a list
E<> Interface.Checking && call == CALL_WAIT_EVENT && _may_wait() && exists (t : task_id) _waits_for[t] == call_object && _priority[t] >= _priority[running] && _behind[t] != IDLE && _priority[_behind[t]] < _priority[running]

// a waiter joins the tail of a list
E<> Interface.Checking && call == CALL_WAIT_EVENT && _may_wait() && exists (t : task_id) _waits_for[t] == call_object && _priority[t] >= _priority[running] && _behind[t] == IDLE

// a waiter times out from the middle of a list
E<> exists (t : task_id) _expired[t] && KIND[_waits_for[t]] == EVENT && _first[_waits_for[t]] != t && _behind[t] != IDLE
