#include "mail.h"

struct email *createEmail(void)
{
    return calloc(1, sizeof(struct email));
}

int isReadable(struct email *msg)
{
    return !msg->isEncrypted;
}

void outgoing(struct client *from, struct email *msg)
{
    incoming(msg->to, msg);
}

void incoming(struct client *client, struct email *msg)
{
    printf("%s has mail\n", client->name);
}
