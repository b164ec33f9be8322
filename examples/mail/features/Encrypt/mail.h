struct client {
    int hasKey;
};
