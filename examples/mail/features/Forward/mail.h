struct client {
    struct client *forwardTo;
};

void forward(struct client *client, struct email *msg);
