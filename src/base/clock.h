/* Time. */
#pragma once

/* Seconds from an arbitrary start, never going back. */
double clf_os_seconds(void);
/* Seconds since 1970, the clock of file times. */
double clf_os_date(void);
