void forward(struct client *client, struct email *msg)
{
    msg->to = client->forwardTo;
    outgoing(client, msg);
}

void incoming(struct client *client, struct email *msg)
{
    original(client, msg);
    if (client->forwardTo)
        forward(client, msg);
}
