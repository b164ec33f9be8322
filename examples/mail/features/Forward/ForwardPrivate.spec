#include "mail.h"

/* Mail that arrived encrypted is never forwarded in plain text. */
automaton ForwardPrivate {
    introduction {
        shadow struct email {
            int receivedEncrypted;
        }
    }

    after struct email *msg = createEmail() {
        msg->receivedEncrypted = 0;
    }

    before void incoming(_:struct client *, msg:struct email *) {
        msg->receivedEncrypted = msg->isEncrypted;
    }

    before void forward(_:struct client *, msg:struct email *) {
        if (msg->receivedEncrypted && !msg->isEncrypted) {
            fail;
        }
    }
}
