// no wake-up is lost: an expired timeout or a release has an interrupt coming
A[] forall (t : task_id) _waiting[t] && (_expired[t] || _awaits_release[t] && _released[t] > 0) imply _timer_due

// a timeout expires while the kernel is at work
E<> HAS_TIMEOUTS && _in_kernel && _timer_due && Interface.Working

// two timeouts expire at the same instant, or before either is served
E<> HAS_TIMEOUTS && (sum (t : task_id) _expired[t]) >= 2
