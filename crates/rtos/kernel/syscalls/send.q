// the messages and the room in a queue add up to its length
A[] forall (q : object_id) KIND[q] == QUEUE imply _count[q] + _count[OTHER_SIDE[q]] == LIMIT[q]

// bad composition: a message is lost
E<> overflowed != NO_OBJECT
