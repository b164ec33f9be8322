#include "mail.h"

/* Only readable mail is forwarded. */
automaton ForwardReadable {
    before void forward(_:struct client *, msg:struct email *) {
        if (!isReadable(msg)) {
            fail;
        }
    }
}
