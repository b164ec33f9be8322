// a time slice ends while an equal is ready
E<> ROTATES && _slice_is_over && running != IDLE && exists (t : task_id) t != running && !_waiting[t] && _priority[t] == _priority[running]
