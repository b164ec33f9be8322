// a task in a critical section has the processor
A[] _masked imply running != IDLE && !_waiting[running]

// an interrupt has to wait for a critical section
E<> HAS_TIMEOUTS && _masked && _timer_due
