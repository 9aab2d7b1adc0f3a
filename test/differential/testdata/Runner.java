import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** Runs each public method of a site's class on a thread of its own. Arguments: SITE URLS PART-OF-A-NAME. */
public class Runner {
  /** Every scenario arrives here, at its restart or at its end. */
  static final Phaser waiting = new Phaser(1);
  static final AtomicBoolean restartWanted = new AtomicBoolean();
  static final CountDownLatch restarted = new CountDownLatch(1);
  static String urls;

  public static void main(String[] args) throws Exception {
    urls = args[1];
    var threads = new ArrayList<Thread>();
    var failures = new AtomicInteger();
    for (Method method : Class.forName(args[0]).getDeclaredMethods()) {
      if (Modifier.isPublic(method.getModifiers()) && method.getName().contains(args[2])) {
        waiting.register();
        threads.add(new Thread(() -> { if (!passes(method)) failures.incrementAndGet(); }));
      }
    }
    threads.forEach(Thread::start);
    waiting.arriveAndAwaitAdvance();
    System.out.println("next: " + (restartWanted.get() ? "restart" : "end"));
    if (restartWanted.get()) {
      System.in.read();
      restarted.countDown();
    }
    for (Thread thread : threads) thread.join();
    Runtime.getRuntime().halt(threads.isEmpty() || failures.get() > 0 ? 1 : 0);
  }

  static boolean passes(Method method) {
    Scenario scenario = null;
    try {
      scenario = (Scenario) method.getDeclaringClass().getDeclaredConstructor().newInstance();
      method.invoke(scenario);
      System.out.println("ok " + method.getName());
      return true;
    } catch (ReflectiveOperationException e) {
      Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
      var place = Arrays.stream(cause.getStackTrace()).filter(f -> f.getMethodName().equals(method.getName())).findFirst();
      System.out.println("FAILED " + place.map(Object::toString).orElse(method.getName()) + ": " + cause);
      return false;
    } finally {
      if (scenario != null) scenario.disconnect();
      if (restarted.getCount() > 0) waiting.arriveAndDeregister();
    }
  }
}
