/* Devices that exist only in a plugin's options, for tests of loading and choosing. */
#ifndef TENON_TESTS_FAKE_DEVICE_H
#define TENON_TESTS_FAKE_DEVICE_H

#include <tenon/backend.h>

extern const tenon_option *const fake_options[];
/* Only probe, supports, open and close. */
extern const tenon_device_ops fake_device_ops;

#endif
