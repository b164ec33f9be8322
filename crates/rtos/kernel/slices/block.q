// bad composition: a real-time block misses its deadline
E<> HAS_BLOCKS && Block(1).Open && Block(1).elapsed > Block(1).limit
