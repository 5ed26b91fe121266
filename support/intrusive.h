#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <utility>

namespace ackmq {

/// An object's place in a List. It leaves by `unlink()`, or by being destroyed.
using ListHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Neither owns nor allocates. Adding an item that is already listed does nothing.
template <typename Item, ListHook Item::* kHook>
class List
    : public boost::intrusive::list<Item, boost::intrusive::member_hook<Item, ListHook, kHook>,
                                    boost::intrusive::constant_time_size<false>> {
 public:
  void add(Item& item) {
    if (!(item.*kHook).is_linked()) this->push_back(item);
  }

  /// Null if empty.
  Item* take() {
    if (this->empty()) return nullptr;
    Item* first = &this->front();
    this->pop_front();
    return first;
  }
};

using SetHook =
    boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Sorted, and otherwise like List. An item goes in after its equals.
template <typename Item, SetHook Item::* kHook, typename Less>
using Multiset =
    boost::intrusive::multiset<Item, boost::intrusive::member_hook<Item, SetHook, kHook>,
                               boost::intrusive::compare<Less>,
                               boost::intrusive::constant_time_size<false>>;

/// Shared ownership within one thread, in one word and with no atomics.
template <typename Item>
using Counted = boost::intrusive_ref_counter<Item, boost::thread_unsafe_counter>;

template <typename Item>
using Ref = boost::intrusive_ptr<Item>;

template <typename Item, typename... Args>
[[nodiscard]] Ref<Item> make_ref(Args&&... args) {
  return Ref<Item>{new Item(std::forward<Args>(args)...)};
}

}  // namespace ackmq
