/* Devices that can be planned for with none present. */
#pragma once

#include "device/discover.h"

clf_status clf_describe_device(const char *name, device_facts *facts, clf_error *error);
