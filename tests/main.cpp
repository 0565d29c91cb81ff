#define BOOST_TEST_MODULE gradgate
#include <boost/test/unit_test.hpp>
