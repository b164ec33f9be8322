A[] not Watchdog.Fired

// The longest time without a kick.
sup{Watchdog.Counting}: Watchdog.quiet

// LTL: the loop computes again and again.
[] <> Loop.Computing
