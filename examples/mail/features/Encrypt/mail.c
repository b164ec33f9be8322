/* Encrypts whenever the receiver has published a key. */
void outgoing(struct client *from, struct email *msg)
{
    if (msg->to->hasKey)
        msg->isEncrypted = 1;
    original(from, msg);
}
