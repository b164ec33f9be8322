#include "mail.h"

struct client alice = {"Alice"}, bob = {"Bob"}, carol = {"Carol"};

void setUp(void)
{
}

/* Whatever the features set up, Alice writes to Bob. */
int main(void)
{
    setUp();
    struct email *msg = createEmail();
    msg->to = &bob;
    msg->text = "The door code is 4711.";
    outgoing(&alice, msg);
    free(msg);
    return 0;
}
