// no more charge is drawn than time has passed
A[] Energy.drawn <= Energy.WINDOW
