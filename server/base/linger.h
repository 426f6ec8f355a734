/* Closing a socket that has unread bytes resets it, and a client that is still sending would never see its error. */
#ifndef SERVER_BASE_LINGER_H
#define SERVER_BASE_LINGER_H

/* Keeps a copy of the socket for a few seconds, and drops what arrives on it. For the loop's thread. */
void linger(int socket);

#endif
