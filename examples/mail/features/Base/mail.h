#include <stdio.h>
#include <stdlib.h>

struct client {
    const char *name;
};

struct email {
    struct client *to;
    const char *text;
    int isEncrypted;
};

extern struct client alice, bob, carol;

int __VERIFIER_nondet_int(void);
struct email *createEmail(void);
int isReadable(struct email *msg);
void outgoing(struct client *from, struct email *msg);
void incoming(struct client *client, struct email *msg);
void setUp(void);
