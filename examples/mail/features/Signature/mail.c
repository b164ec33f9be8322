void outgoing(struct client *from, struct email *msg)
{
    msg->signature = from->name;
    original(from, msg);
}
