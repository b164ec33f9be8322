void incoming(struct client *client, struct email *msg)
{
    if (client->hasKey)
        msg->isEncrypted = 0;
    original(client, msg);
}
