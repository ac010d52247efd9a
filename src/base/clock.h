/* Time. */
#pragma once

/* Seconds from an arbitrary start, never going back. */
double clf_os_seconds(void);
